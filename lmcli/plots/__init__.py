"""The two back ends that draw a Figure."""
