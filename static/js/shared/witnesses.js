// Runs whose order makes a finding's fault happen. A race has the orders 0 and 1.

import { createAndOpen, runJob } from "./progress.js";

export const findingPath = (sinkId, index) => `/sinks/${sinkId}/findings/${index}`;

function orderForm(order) {
  const form = new FormData();
  form.set("order", order);
  return form;
}

export const createWitness = (path, order) => runJob(`${path}/runs`, { body: orderForm(order) });

export const openWitness = (path, order, query) =>
  createAndOpen(`${path}/runs`, orderForm(order), "/runs", query);
