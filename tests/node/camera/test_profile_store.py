from pathlib import Path
from types import SimpleNamespace

import pytest

from ommatid_node.camera.profile_store import tried_encoder
from ommatid_node.errors import DamagedError
from ommatid_node.profile import load_profile

PROFILE = Path(__file__).parents[2] / "fixtures/format-1/model/profile.omp"


def test_a_profile_that_loads_but_cannot_encode_is_refused():
    profile = load_profile(PROFILE)
    tried_encoder(profile, 1)
    own = profile.vocabulary
    clashing = SimpleNamespace(
        working_image=own.working_image,
        describe=lambda image: own.describe(image[0]),
        projection=own.projection,
    )
    object.__setattr__(profile, "vocabulary", clashing)
    with pytest.raises(DamagedError, match="cannot encode"):
        tried_encoder(profile, 1)
