"""The snapshot format, which the service and its clients share. Its words are restic's.

A *blob* is one zstd frame in a *pack*. A `BlobRef` holds a blob's hash and its place, so reading needs no index. A file
is one blob or a list of them; a folder is a page of entries, or a list of such pages. Nothing is ever rewritten: when
clean-up drops a pack's dead blobs, a `Placement` says where the others went.
"""
