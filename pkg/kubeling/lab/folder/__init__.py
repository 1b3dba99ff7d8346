"""What a lab keeps on disk: its settings, its logs and its images."""
