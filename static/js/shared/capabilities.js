// What a run can do, as its state says.

export const can = (run, capability) => run.capabilities.includes(capability);

/** What the task numbers in a run's state count. */
export const taskNoun = (run) => (can(run, "launches") ? "launch" : "task");
