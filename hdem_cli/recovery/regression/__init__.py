"""What the methods that regress SCADA readings on PMU frames have in common."""
