import { graphInUrl, graphParameters } from "../graph/settings.js";
import { get } from "../lib/api.js";
import { keepClicksAcrossRedraws } from "../lib/clicks.js";
import { Store } from "../lib/store.js";
import { isFollowedLink, mirrorInUrl, urlInteger, urlParameter } from "../lib/url.js";
import { can } from "../shared/capabilities.js";
import { reportFailedDownloads } from "../shared/downloads.js";
import { keepFresh } from "../shared/freshness.js";
import { reportProblems } from "../shared/problem.js";
import { mountWhy } from "../why/pane.js";
import { questionInUrl, questionParameters } from "../why/questions.js";
import { mountBanner } from "./banner.js";
import { mountBreakpoints } from "./breakpoints.js";
import { mountCommunicators } from "./communicators.js";
import { mountCompare } from "./compare.js";
import { mountControls } from "./controls.js";
import { mountDumps } from "./dumps.js";
import { mountEvents } from "./events.js";
import { mountFindings } from "./findings.js";
import { mountKeys } from "./keys.js";
import { mountLabels } from "./labels.js";
import { mountLaunches } from "./launches.js";
import { fetchRun, Moves } from "./moves.js";
import { mountOptions } from "./options.js";
import { mountOutputs } from "./outputs.js";
import { mountQueues } from "./queues.js";
import { mountScrubber } from "./scrubber.js";
import { mountSearch } from "./search.js";
import { mountStreams } from "./streams.js";
import { mountTabs, tabNames } from "./tabs.js";
import { mountTask } from "./task.js";
import { mountUsage } from "./usage.js";
import { mountWitness } from "./witness.js";

const PANES = [
  mountTabs,
  mountControls,
  mountScrubber,
  mountOptions,
  mountKeys,
  mountWitness,
  mountBanner,
  mountUsage,
  mountQueues,
  mountTask,
];
const PANES_OF_VALUES = [mountCompare, mountOutputs];
const PANES_BY_CAPABILITY = {
  tasks: [
    mountStreams,
    mountLabels,
    mountEvents,
    mountCommunicators,
    mountSearch,
    mountFindings,
    mountWhy,
  ],
  launches: [mountLaunches],
  breakpoints: [mountBreakpoints],
  dumps: [mountDumps],
};

function selectionInUrl(sink, run) {
  const index = urlInteger("task");
  if (index !== null && (can(run, "launches") || index < sink.tasks)) return index;
  return urlParameter("task") === "last" ? "last" : "next";
}

async function start({ sink: sinkId, run: runId }) {
  const [sink, run] = await Promise.all([get(`/sinks/${sinkId}`), fetchRun(runId)]);
  const store = new Store({
    sink,
    // The run at the position that every pane shows.
    run,
    moving: false,
    // Why the last move did not get where it was sent, if it did not.
    shortfall: null,
    // An eager run's latest launches, once they have arrived.
    launches: null,
    // A task's index, or "next" or "last" to follow the position.
    selection: selectionInUrl(sink, run),
    tab: tabNames.find((name) => name === urlParameter("tab")) ?? "streams",
    // The selected tensor's name.
    tensor: urlParameter("tensor"),
    // The tensor pane shows the value as last written, and not the bytes as they are now.
    lastWritten: false,
    // The `name` and `element` whose NaN the tensor pane traces.
    trace: urlParameter("trace") && { name: urlParameter("trace") },
    // The sink's findings, once they have arrived.
    findings: null,
    // The ranks to blame for the hang that the run has reached, once they are known.
    culprits: [],
    // The label, event or queue whose passes are listed, as in "label:0".
    history: urlParameter("history"),
    // It grows whenever a step of a chosen stream may have changed what lies ahead.
    order: 0,
    // The tensor for which a watchpoint is being written.
    watchDraft: null,
    graph: graphInUrl(),
    // What the Why pane is asked, and the tasks that its answer names.
    question: questionInUrl(),
    cited: [],
  });
  const moves = new Moves(store);
  const optional = run.capabilities.flatMap((name) => PANES_BY_CAPABILITY[name] ?? []);
  if (!sink.is_capture) optional.push(...PANES_OF_VALUES);
  for (const mount of [...PANES, ...optional]) mount(store, moves);

  // A restored address may be older than moves made elsewhere, and must not undo them.
  const step = isFollowedLink() ? urlInteger("step") : null;
  if (run.status === "running") moves.refresh();
  else if (step !== null && step !== run.step) moves.seek(step);
  keepFresh([runId, sinkId], () => moves.refresh());
  const mirrored = ["run", "selection", "tab", "tensor", "history", "graph", "question"];
  mirrorInUrl(store, mirrored, (state) => ({
    step: state.run.step,
    task: state.selection === "next" ? null : state.selection,
    tab: state.tab === "streams" ? null : state.tab,
    tensor: state.tensor,
    history: state.history,
    ...graphParameters(state),
    ...questionParameters(state),
  }));
}

reportProblems();
reportFailedDownloads();
keepClicksAcrossRedraws();
start(document.body.dataset);
