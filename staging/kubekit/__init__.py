"""Libraries that know no particular component. Internal: see docs/compatibility.md."""
