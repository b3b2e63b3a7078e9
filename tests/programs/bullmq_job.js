// A BullMQ worker on ioredis, with a plain job, a delayed one and a retried one: bullmq_job.js URL.

import assert from "node:assert/strict";
import process from "node:process";

import { Queue, QueueEvents, Worker } from "bullmq";
import { Redis } from "ioredis";

const connection = new Redis(process.argv[2], { maxRetriesPerRequest: null });
const queue = new Queue("squares", { connection });
const events = new QueueEvents("squares", { connection, lastEventId: "0" });

/** @param {import("bullmq").Job<number>} job */
async function square(job) {
  if (job.name === "retried" && job.attemptsMade === 0) {
    throw new Error("the first attempt fails");
  }
  return job.data * job.data;
}
const worker = new Worker("squares", square, { connection });

// They would otherwise log an error, such as a refused SELECT, and go on.
/** @type {import("node:events").EventEmitter[]} */
const emitters = [connection, queue, events, worker];
for (const emitter of emitters) {
  emitter.on("error", assert.ifError);
}

const jobs = await queue.addBulk([
  { name: "plain", data: 2 },
  { name: "delayed", data: 3, opts: { delay: 50 } },
  { name: "retried", data: 4, opts: { attempts: 2 } },
]);
const results = await Promise.all(jobs.map((job) => job.waitUntilFinished(events, 120_000)));
assert.deepEqual(results, [4, 9, 16]);
assert.equal(await queue.getCompletedCount(), 3);

await Promise.all([worker.close(), events.close(), queue.close()]);
await connection.flushdb();
assert.equal(await connection.dbsize(), 0);
await connection.quit();
