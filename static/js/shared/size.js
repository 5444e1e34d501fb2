const SMALL_TASKS = 2000;
const SMALL_BYTES = 16 * 2 ** 20;

/** Background work on a larger sink would hold up stepping, so there it waits for a click. */
export function isSmall({ tasks, memory }, repeats = 1, mostTasks = SMALL_TASKS) {
  const planned = Object.values(memory).reduce((sum, size) => sum + size, 0);
  return tasks * repeats <= mostTasks && planned <= SMALL_BYTES;
}
