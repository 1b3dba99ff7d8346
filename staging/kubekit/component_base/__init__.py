"""What makes a program a component: flags, logs, feature gates, health, metrics and signals."""
