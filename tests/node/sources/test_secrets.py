import pytest
from hypothesis import given
from hypothesis import strategies as st

from ommatid_node.sources.cameras import without_secrets

PLACES = [
    "rtsp://admin:{}@cam:554/live",
    "rtsp://cam:554/user=admin&password={}&channel=1",
    "rtsp://cam/live?user=admin&pwd={}",
    "rtsp://admin:{0}@cam/live?pwd={0}",
    "rtsp:/admin:{}@cam/live",
    "admin:{}@cam/live",
    "cam/live?pwd={}",
]


@given(st.sampled_from(PLACES), st.text("XY7@/?#:&= ", min_size=1))
def test_no_part_of_a_password_is_shown(place, password):
    assert not set(without_secrets(place.format(password))) & set("XY7")


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("rtsp://me:p@ss@cam:554/a", "rtsp://cam:554"),
        ("rtsp://[fe80::1]:554/user=me&password=x", "rtsp://[fe80::1]:554"),
        ("rtsp://me:p@ss/w?rd@cam:554/a", "rtsp://…"),
        ("rtsp://me:secret", "rtsp://…"),
        ("photos/me@home", "photos/me@home"),
    ],
)
def test_the_host_is_shown_where_it_is_certain(source, shown):
    assert without_secrets(source) == shown
