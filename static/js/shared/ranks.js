// Where a stream is in a job, and what it is called.

// A page shows one sink, whose streams never change.
let streams = null;

function summaryOf(sink, stream) {
  streams ??= new Map(sink.stream_list.map((summary) => [summary.id, summary]));
  return streams.get(stream);
}

/** A stream's rank, or null if the sink is no job. */
export const rankOf = (sink, stream) => (sink.ranks === 1 ? null : summaryOf(sink, stream)?.device);

export const streamName = (sink, stream) => summaryOf(sink, stream)?.name || `stream ${stream}`;

export function streamPlace(sink, stream) {
  const rank = rankOf(sink, stream);
  // A flight recorder sees no streams: each rank's calls are listed as one.
  if (!sink.is_runnable && rank !== null) return `rank ${rank}`;
  return `${rank === null ? "" : `rank ${rank}, `}${streamName(sink, stream)}`;
}
