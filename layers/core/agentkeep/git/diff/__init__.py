"""Line diffs, patches and rename detection, as `git diff` does them."""
