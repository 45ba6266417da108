# Each block is a shuffle of the arms and its mirror image, which cancels steady drift.
order: abba
