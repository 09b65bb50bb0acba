"""An IEEE 802.15.4 channel, in virtual time or behind ports that behave as XBee modules."""

from ommatid_host.emulator.channel import Channel
from ommatid_host.emulator.medium import Conditions
from ommatid_host.emulator.radio import Radio
from ommatid_host.emulator.realtime import Emulator

__all__ = ["Channel", "Conditions", "Emulator", "Radio"]
