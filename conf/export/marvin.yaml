# The original's image and HHA tensors, mesh list and height table.
marvin: true
