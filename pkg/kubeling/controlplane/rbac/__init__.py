"""Role-based access control: rules, who holds them, the default roles, and the bar on escalation."""
