"""What an open-vocabulary detector looks for by default. Saved models depend on it, so it never changes."""

_THINGS = """
person man woman girl boy baby child crowd face hand hair shirt dress suit jacket hat helmet glasses shoe
mask animal dog cat horse cow sheep pig bird chicken duck fish monkey elephant bear lion tiger deer rabbit
mouse snake insect dinosaur car truck bus van train bicycle motorcycle airplane helicopter boat ship rocket
tank stroller wheel engine food fruit vegetable meat egg bread cake pizza pasta rice salad soup sandwich
onion potato tomato dough drink bowl plate pan pot cup glass bottle jar knife spoon fork stove oven sink
blender table chair sofa bed desk shelf door window stairs lamp mirror curtain picture clock box bag book
paper pen map television screen computer keyboard phone camera microphone headphones speaker machine robot
tool scissors brush makeup gun sword guitar piano drum violin trumpet ball racket bat net goal skateboard
surfboard ski toy doll cartoon monster text logo sign flag chart tree plant flower grass rock mountain water
wave fire smoke snow cloud moon planet building house bridge tower road field court stage fence tent podium
"""
EVERYDAY_THINGS = tuple(_THINGS.split())
