"""Each kind of write that agentkeep makes, as something to do, a rival, and what must be true afterwards."""

from tests.faults.scenarios import data, memory, records, sync, workspace

SCENARIOS = [
    memory.FirstSave,
    memory.StaleSave,
    memory.PushOntoMovedBranch,
    memory.HeldRetry,
    memory.CheckpointThenSave,
    memory.Revert,
    memory.ImportNotes,
    memory.Override,
    memory.Resolve,
    memory.StrandedReplay,
    memory.CompactionAndSweep,
    workspace.Snapshot,
    workspace.SnapshotThenSecondThoughts,
    workspace.EqualRows,
    workspace.Restore,
    workspace.FilesRoute,
    workspace.CleanUp,
    sync.Sync,
    sync.AutoSync,
    sync.GitResolve,
    sync.Reconnect,
    sync.GitReset,
    sync.Proposal,
    data.Import,
    data.UploadedImport,
    records.Append,
    records.Dispatch,
    records.Purge,
]
