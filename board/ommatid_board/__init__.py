"""What goes onto a board: provisioning and flashing."""
