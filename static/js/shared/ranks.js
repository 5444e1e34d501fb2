// Where a stream is in a job.

// A page shows one sink, whose streams never change.
let devices = null;

/** A stream's rank, or null if the sink is no job. */
export function rankOf(sink, stream) {
  if (sink.ranks === 1) return null;
  devices ??= new Map(sink.stream_list.map(({ id, device }) => [id, device]));
  return devices.get(stream);
}

export function streamPlace(sink, stream) {
  const rank = rankOf(sink, stream);
  // A flight recorder sees no streams: each rank's calls are listed as one.
  if (!sink.is_runnable && rank !== null) return `rank ${rank}`;
  return `${rank === null ? "" : `rank ${rank}, `}stream ${stream}`;
}
