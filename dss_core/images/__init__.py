"""Images for the 2D stream: whole frames, and crops with their augmentation."""
