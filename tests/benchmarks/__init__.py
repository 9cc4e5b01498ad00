"""Speed, memory and accuracy of the `lmfit` command, beside R and Python peers."""
