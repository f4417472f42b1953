"""Learning from a model's out-of-sample errors. What comes of it is in `shiftcps.shapes`.

Every function takes cells, and `units`: a code for each row, shared by a group's rows or by copies.
Whatever is said of a training row comes from parts that were trained without its unit.
"""
