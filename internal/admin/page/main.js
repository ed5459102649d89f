// Asks for /status once a second and redraws the page.
import {drawChart} from './chart.js';
import {byId, clock} from './dom.js';
import {drawFlow, drawWires} from './flow.js';
import {History} from './history.js';
import {drawPanels} from './panels.js';

const POLL_MS = 1000;
const TIMEOUT_MS = 4000;

const history = new History();
let heardAt = null;

async function fetchReport() {
  const response = await fetch('status', {signal: AbortSignal.timeout(TIMEOUT_MS)});
  if (!response.ok) throw new Error(response.statusText);
  const report = await response.json();
  for (const list of ['sources', 'nodes', 'mailboxes']) report[list] ??= [];
  report.partitions ??= {};
  return report;
}

function drawState(phase, tone, problem) {
  Object.assign(byId('phase'), {textContent: phase, className: `pill ${tone}`});
  const banner = byId('banner');
  if (banner.textContent !== problem) banner.textContent = problem;
  banner.hidden = !problem;
  document.body.classList.toggle('offline', phase === 'offline');
}

function drawCharts() {
  drawChart('rate', history, heardAt ?? Date.now());
  drawChart('lag', history, heardAt ?? Date.now());
}

function draw(report) {
  const {pipeline, phase, node, leader, epoch} = report;
  document.title = `${pipeline}: ${phase}`;
  byId('pipeline').textContent = pipeline;
  byId('whoami').textContent = `seen from ${node} · ${leader ? `led by ${leader}` : 'no leader'} · epoch ${epoch}`;
  drawState(phase, {running: 'good', stopped: 'bad'}[phase] ?? 'warn', report.exit?.cause ?? (phase !== 'running' && report.problem || ''));
  drawPanels(report, history);
  drawFlow(report, history);
  drawCharts();
}

async function poll() {
  const report = await fetchReport().catch(() => null);
  setTimeout(poll, POLL_MS);
  if (!report) {
    const shown = heardAt ? ` The page shows the state at ${clock(heardAt)}.` : '';
    drawState('offline', 'bad', `This node does not answer.${shown} Try another node, or run braid status.`);
    return;
  }
  heardAt = Date.now();
  history.add(report, heardAt);
  draw(report);
}

addEventListener('resize', () => {
  drawWires();
  drawCharts();
});
poll();
