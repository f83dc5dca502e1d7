"""Pushing mirrors to their hosts: the job, its retries and pace, and waiting for it."""
