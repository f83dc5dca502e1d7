# Differences that the comparison reports and that break no user, such as a pattern that was made looser.
# Each key is the reported line, and its value says why the change is safe.
{}
