"""What joins a lab's hosts to each other and to the machine, and plays their cloud."""
