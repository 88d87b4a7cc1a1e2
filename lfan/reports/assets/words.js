// How the reports' lists are searched.

// Keyboards differ in which quotation marks they type.
const plain = (text) => text.normalize().replace(/[‘’ʼ´`]/g, "'").replace(/[“”„]/g, '"');

// "man" finds neither "woman" nor "many". Digits, and scripts without spaces, may match inside a word.
function wholeWords(typed) {
  const unspaced = ["Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan"]
    .map((script) => `\\p{Script_Extensions=${script}}`).join("");
  const gap = `[^\\p{L}\\p{M}]|[${unspaced}]`, letters = [...typed];
  const isLetter = (character) => character && !new RegExp(gap, "u").test(character);
  const literal = typed.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+");
  const before = isLetter(letters[0]) ? `(^|${gap})` : "", after = isLetter(letters.at(-1)) ? `($|${gap})` : "";
  return new RegExp(before + literal + after, "iu");
}
