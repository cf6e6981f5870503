"""What sessions learn of their surroundings, for the others of their scope or their family."""
