"""The steps that the planner chooses from. Each can be repeated safely."""

import dataclasses
from typing import ClassVar

from storm import model
from storm.drivers import network
from storm.model import pipeline
from storm.model import steering
from storm.rpc import box


@dataclasses.dataclass(frozen=True)
class Step:
    #: The id of the resource whose status shows it if the step fails.
    subject: str
    #: Whether the statuses are brought up to date before it is taken.
    after_statuses: ClassVar[bool] = False


@dataclasses.dataclass(frozen=True)
class Place(Step):
    """Choose the gateway host, and record the middle-boxes to be."""


@dataclasses.dataclass(frozen=True)
class CreateNetwork(Step):
    gateway_host: str


@dataclasses.dataclass(frozen=True)
class CreatePort(Step):
    pass


@dataclasses.dataclass(frozen=True)
class BootBox(Step):
    port: network.BoxPort


@dataclasses.dataclass(frozen=True)
class StartBox(Step):
    pass


@dataclasses.dataclass(frozen=True)
class DiscardBox(Step):
    """Delete a broken server, so that it can be booted again."""

    # Why the server failed is about to be deleted with it.
    after_statuses = True


@dataclasses.dataclass(frozen=True)
class RecordBox(Step):
    compute_id: str
    address: str


@dataclasses.dataclass(frozen=True)
class AddBox(Step):
    """Record a box for the wanted stack, to stand by until the switch."""

    position: int
    share: pipeline.Box


@dataclasses.dataclass(frozen=True)
class Switch(Step):
    """Make the wanted stack the running one, and its boxes the line."""


@dataclasses.dataclass(frozen=True)
class RetireBox(Step):
    """Give up a spare box that the wanted stack has no use for."""


@dataclasses.dataclass(frozen=True)
class EndInspection(Step):
    """Store a plugin's declaration or this error, and delete the chain."""

    error: str | None


@dataclasses.dataclass(frozen=True)
class Publish(Step):
    """Record what the gateway host is to build."""

    gateways: steering.Chain


@dataclasses.dataclass(frozen=True)
class Steer(Step):
    """Have the gateway host build what is published."""

    gateway_host: str
    generation: int


@dataclasses.dataclass(frozen=True)
class RenewCertificate(Step):
    pass


@dataclasses.dataclass(frozen=True)
class LoadBox(Step):
    wanted: box.Wanted


@dataclasses.dataclass(frozen=True)
class SendKey(Step):
    """Load a box again, with a key that it says it lacks."""

    box_id: str
    wanted: box.Wanted


@dataclasses.dataclass(frozen=True)
class Connect(Step):
    """Claim the volume, and record the way to it."""


@dataclasses.dataclass(frozen=True)
class CreateKey(Step):
    pass


@dataclasses.dataclass(frozen=True)
class UseKeptKey(Step):
    """Take the first of these keys that the key store still has."""

    key_refs: tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class RecordFormat(Step):
    state: model.FormatState


@dataclasses.dataclass(frozen=True)
class Refuse(Step):
    """Give up on a volume to which nothing has been written."""

    reason: str
    #: What to do differently when it is added again.
    advice: str = ''


@dataclasses.dataclass(frozen=True)
class BackUpHeader(Step):
    digest: str


@dataclasses.dataclass(frozen=True)
class SwapKeys(Step):
    """Make the binding's key the one that the box has added."""

    new_key_ref: str


@dataclasses.dataclass(frozen=True)
class RetireKey(Step):
    """End a rotation, and keep the old key as spent."""

    old_key_ref: str
    # A copy that has missed the rotation must show, to keep the key for it.
    after_statuses = True


@dataclasses.dataclass(frozen=True)
class Reopen(Step):
    """Forget all that is known of a volume's data, to adopt it anew."""


@dataclasses.dataclass(frozen=True)
class RecordIncident(Step):
    """Store or update an incident, and mark the snapshots that it taints."""

    binding_id: str
    status: box.MonitorStatus


@dataclasses.dataclass(frozen=True)
class EndHold(Step):
    """Record that no writes are held for an incident any more."""


@dataclasses.dataclass(frozen=True)
class FetchFiles(Step):
    """Store an incident's evidence, and one page of its damaged files."""

    binding_id: str
    box_id: str
    source: str
    offset: int


@dataclasses.dataclass(frozen=True)
class BeginSnapshot(Step):
    #: The attempt before this one. It tells one step from the next.
    after: str | None
    incident_id: str | None = None


@dataclasses.dataclass(frozen=True)
class ForgoSnapshot(Step):
    """Tell the tenant why the schedule is not kept."""

    after: str | None
    reason: str


@dataclasses.dataclass(frozen=True)
class GuardSnapshot(Step):
    """Keep a snapshot for longer, because a suspicion has followed it."""


@dataclasses.dataclass(frozen=True)
class DiscardSnapshot(Step):
    pass


@dataclasses.dataclass(frozen=True)
class TakeSnapshot(Step):
    """Have a store take a snapshot."""

    store_binding_id: str


@dataclasses.dataclass(frozen=True)
class FailSnapshot(Step):
    reason: str


@dataclasses.dataclass(frozen=True)
class DeleteVersion(Step):
    """Delete a snapshot from its store, and then its record."""

    store_binding_id: str


@dataclasses.dataclass(frozen=True)
class SurveyStore(Step):
    """Bring the records of a store's versions into line with the store."""

    #: These two tell one step from the next.
    revision: int
    snapshots: int


@dataclasses.dataclass(frozen=True)
class MeasureHandle(Step):
    """Record the size to which a clone is to grow."""

    rescans: int


@dataclasses.dataclass(frozen=True)
class EndRollback(Step):
    """Give a volume its snapshot's key, or record why it is as it was."""

    #: It tells one step from the next.
    count: int
    error: str | None


@dataclasses.dataclass(frozen=True)
class ReadReceipt(Step):
    """Learn from the volume service which orders to destroy data are over."""


@dataclasses.dataclass(frozen=True)
class CountMembers(Step):
    """Learn from the volume service what a restored database would lack."""


@dataclasses.dataclass(frozen=True)
class LookForMembers(Step):
    """Count those of bindings that should have none, if that can be done."""

    binding_ids: tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class CheckMembers(Step):
    """Ask the volume service which of a binding's volumes are lost."""


@dataclasses.dataclass(frozen=True)
class AddMembers(Step):
    """Record some copies to be made, each with a witness, and witnesses."""

    copies: int
    #: The ids of the copies that need a witness.
    beside: tuple[str, ...]
    # Making them takes a while, and the lack should show meanwhile.
    after_statuses = True


@dataclasses.dataclass(frozen=True)
class MakeMember(Step):
    pass


@dataclasses.dataclass(frozen=True)
class ReclaimMember(Step):
    """Take a volume that was kept back from the tenant."""


@dataclasses.dataclass(frozen=True)
class ConnectMember(Step):
    """Export a member, anew if need be, and record the way to it."""


@dataclasses.dataclass(frozen=True)
class GrowMember(Step):
    rescans: int


@dataclasses.dataclass(frozen=True)
class MoveMembers(Step):
    """Take some of a binding's members to another stage."""

    member_ids: tuple[str, ...]
    stage: model.Stage
    # The report that led to this goes with the relay that it restarts.
    after_statuses = True


@dataclasses.dataclass(frozen=True)
class DropMember(Step):
    """Delete a member's volume, or release it to the tenant."""


@dataclasses.dataclass(frozen=True)
class Configure(Step):
    """Give a binding this ``replicate``, and a replica set if it has none."""

    service: model.Service


@dataclasses.dataclass(frozen=True)
class RecordStranger(Step):
    """Have a name retired that only the relay's records still know."""

    name: str
    role: model.Role


@dataclasses.dataclass(frozen=True)
class ChooseOriginal(Step):
    """Order the choice that makes a binding's first records."""


@dataclasses.dataclass(frozen=True)
class Exclude(Step):
    """Keep a member that a choice has to do without from every relay."""


@dataclasses.dataclass(frozen=True)
class RecordChoice(Step):
    pass


@dataclasses.dataclass(frozen=True)
class DropChoice(Step):
    reason: str
    #: The names of the members that it could not reach.
    unreached: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True)
class Distrust(Step):
    """Stop going by the records, for the original is written behind them."""


@dataclasses.dataclass(frozen=True)
class Dissolve(Step):
    """Leave a binding with its original alone."""

    #: The ids of the copies that are known to be current.
    current: tuple[str, ...]
    #: Whether the other copies become the tenant's, instead of being deleted.
    keep: bool = False


@dataclasses.dataclass(frozen=True)
class RemoveReplicaSet(Step):
    pass


@dataclasses.dataclass(frozen=True)
class BeginDispersal(Step):
    """Record the original as a member, and any that were kept with it."""


@dataclasses.dataclass(frozen=True)
class Enlist(Step):
    """Record some further members of a store, to be made."""

    count: int
    after_statuses = True


@dataclasses.dataclass(frozen=True)
class LetGo(Step):
    """Have members deleted, or set aside if they are not StorM's to delete."""

    member_ids: tuple[str, ...]
    after_statuses = True


@dataclasses.dataclass(frozen=True)
class Disband(Step):
    """Leave a dispersed volume with its original alone."""

    #: Whether the members become the tenant's, instead of being deleted.
    keep: bool


@dataclasses.dataclass(frozen=True)
class AddLog(Step):
    """Record a log for a binding's cache, to be made."""


@dataclasses.dataclass(frozen=True)
class OpenLog(Step):
    """Mark a log as holding writes, before any relay gets it."""


@dataclasses.dataclass(frozen=True)
class RecordLogUsed(Step):
    """Keep a log that a relay has had from ever being formatted again."""


@dataclasses.dataclass(frozen=True)
class RecordDrained(Step):
    """Take a log from the relays, now that one has emptied it."""


@dataclasses.dataclass(frozen=True)
class CloseLog(Step):
    """Mark a log that no relay has as empty."""


@dataclasses.dataclass(frozen=True)
class GiveUpLog(Step):
    """Do without a log that cannot be drained, as the tenant has allowed."""


@dataclasses.dataclass(frozen=True)
class EndRebuildOrder(Step):
    rebuild_id: str
    error: str | None


@dataclasses.dataclass(frozen=True)
class EndVerification(Step):
    """Store what a verification has found, or why it has failed."""

    error: str | None


@dataclasses.dataclass(frozen=True)
class VetConversion(Step):
    """Ask the volume service whether a conversion is over already.

    A database that was restored from a backup would not know.
    """


@dataclasses.dataclass(frozen=True)
class AttachPlain(Step):
    """Claim a conversion's plain volume, and record the way to it."""


@dataclasses.dataclass(frozen=True)
class RecordVerified(Step):
    # The last word on its progress goes with the box's orders to copy.
    after_statuses = True


@dataclasses.dataclass(frozen=True)
class FinishConversion(Step):
    """Release the plain volume, and let the tenant have both."""

    # Whoever waits for this will attach the bound volume next.
    after_statuses = True


@dataclasses.dataclass(frozen=True)
class DetachPlain(Step):
    """Release the plain volume of a cancelled conversion."""


@dataclasses.dataclass(frozen=True)
class Condemn(Step):
    """Have a binding erased and removed, because its import was cancelled."""


@dataclasses.dataclass(frozen=True)
class RemoveConversion(Step):
    pass


@dataclasses.dataclass(frozen=True)
class Disconnect(Step):
    """Forget the way to the volume, so that only a new claim can use it."""


@dataclasses.dataclass(frozen=True)
class RemoveBinding(Step):
    """Release the volume, and keep or destroy its key."""


@dataclasses.dataclass(frozen=True)
class RemoveSplice(Step):
    pass


@dataclasses.dataclass(frozen=True)
class RemoveGateways(Step):
    gateway_host: str


@dataclasses.dataclass(frozen=True)
class RemoveBox(Step):
    pass


@dataclasses.dataclass(frozen=True)
class RemoveChain(Step):
    pass
