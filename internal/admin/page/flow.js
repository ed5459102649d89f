// Draws the pipeline: sources, partitions on their nodes, emitter and sink.
import {bar, byId, fill, html, note, row, span, svg} from './dom.js';
import {membersOf} from './history.js';

const name = text => html('b', '', text);
const pill = (text, tone = '') => html('span', `pill end ${tone}`, text);

export function drawFlow(report, history) {
  fill('sources', report.sources.map(sourceBox));
  const nodes = [...membersOf(report), ...history.gone.keys()];
  fill('nodes', [...new Set(nodes)].sort().map(node => nodeBox(node, report, history)));
  fill('emitter', [html('div', 'box live', name('Emitter'), note(report.leader ? `restores order, on ${report.leader}` : 'waits for a leader'))]);
  fill('sink', [html('div', 'box live', name('Sink'), note(report.sink))]);
  byId('wires').classList.toggle('flowing', history.rate > 0);
  drawWires();
}

function sourceBox(source) {
  const {file, pos} = source.position;
  return html('div', source.connected ? 'box live' : 'box bad',
    row(name(source.name), source.connected ? pill(`lag ${span(source.lag_seconds)}`, 'good') : pill('not connected', 'bad')),
    note(source.address),
    note(file && `${file}:${pos}`),
    note(source.waiting_at && `waits for the others at marker ${source.waiting_at}`, 'warn'),
    note(source.problem));
}

function nodeBox(node, report, history) {
  if (history.gone.has(node)) return html('div', 'box bad gone', row(name(node), note('left, or fell silent'), pill('gone')));
  const problem = report.nodes.find(member => member.name === node)?.problem;
  const partitions = Object.hasOwn(report.partitions, node) && report.partitions[node] || [];
  const leads = node === report.leader;
  return html('div', problem ? 'box warn' : partitions.length || leads ? 'box live' : 'box',
    row(name(node), note(partitions.length ? 'partitions and their mailboxes' : 'no partitions'), leads && pill('leader')),
    note(problem),
    partitions.length && html('div', 'partitions', ...partitions.map(p => partitionChip(p, report, history))));
}

function partitionChip(partition, report, history) {
  const depth = report.mailboxes[partition] ?? 0;
  const move = history.moved.get(partition);
  const chip = html('div', move ? 'partition moved' : 'partition',
    row(`P${partition}`, note(move ? `from ${move.from}` : `${depth}/${report.mailbox_size}`, 'end')),
    bar(depth / report.mailbox_size, depth >= report.mailbox_size ? 'warn' : ''));
  chip.title = `${depth} of ${report.mailbox_size} batches waiting`;
  return chip;
}

export function drawWires() {
  const origin = byId('flow').getBoundingClientRect();
  const stages = [...document.querySelectorAll('.stage')];
  const boxes = stage => [...stage.querySelectorAll('.live')].map(box => box.getBoundingClientRect());
  const paths = stages.slice(1).flatMap((to, i) => {
    const [before, after] = [stages[i].getBoundingClientRect(), to.getBoundingClientRect()];
    if (after.left < before.right) return [`M${origin.width / 2} ${before.bottom - origin.top}V${after.top - origin.top}`];
    return boxes(stages[i]).flatMap(a => boxes(to).map(b => curve(a, b, origin)));
  });
  fill('wires', paths.map(d => svg('path', {d})));
}

function curve(from, to, origin) {
  const middle = box => box.top + box.height / 2 - origin.top;
  const [x1, x2] = [from.right - origin.left, to.left - origin.left];
  const bend = (x1 + x2) / 2;
  return `M${x1} ${middle(from)}C${bend} ${middle(from)} ${bend} ${middle(to)} ${x2} ${middle(to)}`;
}
