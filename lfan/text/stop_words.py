"""English words that tell no caption from another."""

STOP_WORDS = frozenset(
    """a about above after again all also an and another any are around as at be been before being below
    between both but by can could did do does doing down during each few for from had has have having he her
    here hers herself him himself his how i if in into is it its itself just me more most my no not of off on
    one only onto or other our out over own s 's same she so some someone something such than that the their
    them themselves then there these they this those through to too under until up very was we were what when
    where which while who whom why will with would you your""".split()  # noqa: SIM905
)
