"""What-if analysis: how injuries would change if some circumstances did."""
