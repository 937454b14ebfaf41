"""What no policy can weaken, and the safety gates that guard files."""
