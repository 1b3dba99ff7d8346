IntOrString:
  .: A whole number or a text, such as 80 or http for a port, and 2 or 25% for a share.
