"""Encoders and decoders. They know nothing of files, the command line or training.

Shapes use the letters of `lfan.structures`; d is an encoder's width and H a recurrent cell's.
"""
