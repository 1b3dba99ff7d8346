"""Following owners and selectors from an object to the cause of its state."""
