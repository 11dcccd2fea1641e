"""The self-check. It looks, changes nothing and sends no mail. A fault is a finding, not raised."""
