// A report describes one moment. History compares each with the one before, and
// so knows rates, which node is gone and which partitions moved.

export const KEPT_MS = 5 * 60_000;
const HIGHLIGHT_MS = 60_000;
const LIST_LENGTH = 50;

export const sum = numbers => numbers.reduce((a, b) => a + b, 0);
export const eventsOf = report => sum(report.sources.flatMap(source => Object.values(source.events ?? {})));
export const lagOf = report => Math.max(0, ...report.sources.map(source => source.lag_seconds));
export const membersOf = report => new Set([...report.nodes.map(node => node.name), ...Object.keys(report.partitions)]);

function prepend(list, item) {
  list.unshift(item);
  list.length = Math.min(list.length, LIST_LENGTH);
}

export class History {
  samples = []; // {at, rate, lag}
  epochs = []; // {at, epoch}
  timeline = []; // {at, tone, text}, newest first
  checkpoints = []; // newest first
  gone = new Map(); // node → when it was missed
  moved = new Map(); // partition → {at, from}
  rate = null;
  #hosts = new Map(); // partition → node
  #members = null;
  #last = null;

  add(report, now) {
    const last = this.#last;
    this.#last = report;
    const say = (tone, text) => prepend(this.timeline, {at: now, tone, text});
    if (last) {
      this.#measure(last, report, now);
      this.#noteSources(last, report, say);
    }
    // Between two leaders, a node knows of no placement.
    if (report.leader) {
      this.#noteMembers(report, now, say);
      this.#noteEpoch(report, now, say);
      this.#noteMoves(report, now, say);
    }
    if (report.checkpoint.id > (this.checkpoints[0]?.id ?? 0)) prepend(this.checkpoints, report.checkpoint);
    this.#forget(now);
  }

  #measure(last, report, now) {
    const seconds = (Date.parse(report.time) - Date.parse(last.time)) / 1000;
    if (report.leader !== last.leader || !report.leader) this.rate = 0; // each leader counts from zero
    else if (seconds > 0) this.rate = Math.max(0, eventsOf(report) - eventsOf(last)) / seconds;
    else return; // a follower has had no new report
    this.samples.push({at: now, rate: this.rate, lag: lagOf(report)});
  }

  #noteSources(last, report, say) {
    if (report.leader !== last.leader) return;
    for (const {name, connected} of report.sources) {
      if (last.sources.some(before => before.name === name && before.connected !== connected)) {
        say(connected ? 'good' : 'bad', `Source ${name} ${connected ? 'connected' : 'was lost'}`);
      }
    }
  }

  #noteMembers(report, now, say) {
    const members = membersOf(report);
    for (const name of this.#members ?? []) {
      if (members.has(name)) continue;
      this.gone.set(name, now);
      say('bad', `Node ${name} is gone`);
    }
    for (const name of members) {
      if (this.#members && !this.#members.has(name)) say('good', `Node ${name} joined`);
      this.gone.delete(name);
    }
    this.#members = members;
  }

  #noteEpoch({epoch, leader}, now, say) {
    const latest = this.epochs.at(-1);
    if (latest?.epoch === epoch) return;
    this.epochs = [...this.epochs.slice(-LIST_LENGTH), {at: latest ? now : 0, epoch}];
    if (latest) say('warn', `Epoch ${epoch} began, led by ${leader}`);
  }

  #noteMoves(report, now, say) {
    for (const [node, partitions] of Object.entries(report.partitions)) {
      const arrivals = (partitions ?? []).filter(p => (this.#hosts.get(p) ?? node) !== node);
      for (const p of arrivals) this.moved.set(p, {at: now, from: this.#hosts.get(p)});
      for (const p of partitions ?? []) this.#hosts.set(p, node);
      if (arrivals.length) say('warn', `${arrivals.length > 1 ? 'Partitions' : 'Partition'} ${arrivals.join(', ')} moved to ${node}`);
    }
  }

  #forget(now) {
    this.samples = this.samples.filter(({at}) => now - at < KEPT_MS);
    for (const [node, at] of this.gone) if (now - at > KEPT_MS) this.gone.delete(node);
    for (const [partition, {at}] of this.moved) if (now - at > HIGHLIGHT_MS) this.moved.delete(partition);
  }
}
