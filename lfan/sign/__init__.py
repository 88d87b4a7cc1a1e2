"""The Sign Density Ratio: how tightly features keep the instances of a gloss together."""
