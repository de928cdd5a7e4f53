"""Models that run in this process."""

import os

# By default torch's threads spin while they wait for each other, which halves the speed or worse as soon as
# anything else wants a core. It is read when torch is first imported.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
