"""One sync: plan it in memory, then apply the plan in one transaction."""
