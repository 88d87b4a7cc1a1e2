# The starter model. Run text-only.yaml first; this goes on with each entry's best captions.
base: text-only.yaml
start_from: {run: runs/starter-2/text-only, parts: [decoder]}
text: {best_captions: 3}
model:
  concepts:
    blanks:
      the picture is blank:
        - a blank screen
        - a completely black image
        - a plain white image
        - a solid color background with nothing on it
        - a plain gray grainy image
      the picture shows only colour bars:
        - smpte color bars test pattern
        - vertical stripes of rainbow colors, tv test card
      the picture shows only text:
        - a title card with text on a plain background
        - white text on a black background
        - black text on a white background
        - a few words written on a solid colored background
training: {epochs: 1, lr: 4e-4}
search: {beam: 24, fluency: 0.3}
