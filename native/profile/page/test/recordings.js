// Recordings whose true profile can be read off their script.
import { Script, SECOND } from "./harness.js";

const MIB = 1 << 20;
const MILLISECOND = SECOND / 1000;

/** Ten seconds with 1,000 CPU samples, so that ten samples are one percent, and some of every other event. */
export function service() {
  const script = new Script();
  const run = script.frame("java/lang/Thread", "run", 1, "Interpreted");
  const toCart = [run, script.frame("com/shop/Server", "handle", 10)];
  const toPay = [run, script.frame("com/shop/Server", "handle", 12)];
  const get = script.frame("java/util/HashMap", "get", 500, "Inlined");
  const descend = script.frame("com/shop/Tree", "walk", 3);
  const load = script.stack(
    script.frame("com/shop/Main", "main", 3, "Interpreted"),
    script.frame("com/shop/Config", "load", 7, "Interpreted"),
  );
  const cartLookUp = script.stack(...toCart, script.frame("com/shop/Cart", "total", 42), get);
  const cartSum = script.stack(...toCart, script.frame("com/shop/Cart", "total", 44, "Interpreted"));
  const payLookUp = script.stack(...toPay, script.frame("com/shop/Pay", "charge", 5), get);
  const walk = script.stack(...toPay, descend, descend, script.frame("com/shop/Tree", "walk", 4));
  const collect = script.stack(script.frame("libjvm.so", "G1Collector::work", 0, "Native"));

  script.begin(0, "startup");
  script.samples(100, "main", load, [0.2, 1.7]);
  script.end(2);

  script.begin(2);
  script.event("jtally.Label", 2.4, { eventThread: "http-1", duration: 3.2 * SECOND, key: "route", value: "/cart" });
  script.event("jtally.Label", 6.4, { eventThread: "http-2", duration: 3.2 * SECOND, key: "route", value: "/pay" });
  script.samples(300, "http-1", cartLookUp, [2.5, 5.5]);
  script.samples(100, "http-1", cartSum, [2.5, 5.5]);
  script.samples(200, "http-2", payLookUp, [6.5, 9.5]);
  script.samples(160, "http-2", walk, [6.5, 9.5]);
  script.samples(140, "GC Thread#0", collect, [6.5, 9.5]);

  const cart = { eventThread: "http-1", stackTrace: cartSum };
  const pay = { eventThread: "http-2", stackTrace: payLookUp };
  const wall = "profiler.WallClockSample";
  script.event(wall, 3, { sampledThread: "http-1", stackTrace: cartSum, state: "Running", samples: 20 });
  script.event(wall, 7, { sampledThread: "http-2", stackTrace: payLookUp, state: "Blocked", samples: 60 });
  script.event("jdk.ObjectAllocationSample", 3, { ...cart, objectClass: "[B", weight: 6 * MIB });
  script.event("jdk.ObjectAllocationSample", 4, { ...cart, objectClass: "java/lang/String", weight: MIB });
  script.event("jdk.ObjectAllocationSample", 7, { ...pay, objectClass: "[B", weight: 3 * MIB });
  script.event("jtally.LiveObject", 9.9, { ...pay, objectClass: "[B", size: 64, weight: 2 * MIB, age: SECOND });
  script.event("jdk.JavaMonitorEnter", 7, { ...pay, monitorClass: "com/shop/Bank", duration: 250 * MILLISECOND });
  script.event("jdk.GCPhasePause", 8, { duration: 30 * MILLISECOND, name: "GC Pause" });
  const phases = { reaching: MILLISECOND, at: 30 * MILLISECOND, leaving: MILLISECOND };
  script.event("jtally.Safepoint", 8, { operation: "G1CollectFull", duration: 32 * MILLISECOND, ...phases });
  const accounts = { java: 8.6 * SECOND, jvm: 1.4 * SECOND, unseenThreads: 0.4 * SECOND };
  script.event("jtally.CpuLedger", 2, { duration: 8 * SECOND, kernel: 10.4 * SECOND, ...accounts });
  script.end(10);
  return script;
}

/**
 * One thread that calls the given methods of `Work` from `main`.
 * @param {number} seconds
 * @param {Record<string, number>} samples
 */
export function flat(seconds, samples) {
  const script = new Script();
  const main = script.frame("Main", "main");
  script.begin(0);
  for (const [name, count] of Object.entries(samples)) {
    script.samples(count, "main", script.stack(main, script.frame("Work", name)), [0, seconds]);
  }
  script.end(seconds);
  return script;
}

/**
 * A seeded imitation of a large service: a call graph with hot and cold paths, and some stacks of 2,000 frames.
 * @param {Record<"samples" | "stacks" | "threads" | "methods", number>} size
 */
export function sprawling({ samples, stacks, threads, methods }) {
  let seed = 1;
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const skewed = (/** @type {number} */ count) => Math.floor(count * random() ** 3);
  const script = new Script();
  const sites = 8;
  for (let method = 0; method < methods; method++) {
    for (let site = 0; site < sites; site++) {
      script.frame(`com/acme/part${method % 50}/Class${method >> 3}`, `method${method}`, 10 + site);
    }
  }
  for (let stack = 0; stack < stacks; stack++) {
    const frames = [];
    const depth = stack % 1000 === 0 ? 2000 : 20 + random() * 60;
    for (let method = 0; frames.length < depth;) {
      const site = random() < 0.8 ? 0 : skewed(sites);
      frames.push(method * sites + site);
      method = (method * 31 + site * 7919 + 1) % methods;
    }
    script.stack(...frames);
  }
  const seconds = 600;
  script.begin(0);
  for (let sample = 0; sample < samples; sample++) {
    const fields = {
      sampledThread: `worker-${skewed(threads)}`,
      stackTrace: sample < stacks ? sample : skewed(stacks),
    };
    script.event("jdk.ExecutionSample", random() * seconds, fields);
  }
  script.end(seconds);
  return script;
}
