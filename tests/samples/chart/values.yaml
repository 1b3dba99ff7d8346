text: first
