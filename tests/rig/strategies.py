from hypothesis import strategies as st

from memcoach.wire.messages import Step
from tests.rig.driver import bad, sh, use

runs = st.lists(
    st.sampled_from(
        [
            bad("make", "error: the index is stale"),
            sh("make"),
            sh("rm -r build"),
            sh("cat a.py", "x = 1"),
            bad("jq . a", "bash: jq: command not found"),
            sh("apt-get install jq"),
            use("book", {"seat": 1}, "Error: sold out"),
            Step(agent="```bash\ntouch f.py\n```", failed=True),
            bad("python f.py", "python: can't open file 'f.py'"),
            Step(user="Never use sudo here."),
        ]
    ),
    min_size=1,
    max_size=40,
)
