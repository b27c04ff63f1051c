import { html } from './html.ts';

/** The report's style sheet. It uses only system fonts and no images, so the page fetches nothing. */
export const STYLE = html`<style>
:root { color-scheme: light dark; --ink: #1c2128; --paper: #fff; --quiet: #59636e; --rule: #d8dee4; --wash: #f3f5f7;
  --good: #1a7f37; --warn: #9a6700; --bad: #d1242f; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e6edf3; --paper: #14181d; --quiet: #9aa4af; --rule: #363d46; --wash: #1f252c;
    --good: #56d364; --warn: #e3b341; --bad: #ff6a69; }
}
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 72rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.6rem; } h3 { font-size: 1rem; margin-bottom: .4rem; }
h2 { font-size: 1.2rem; margin-top: 2.2rem; border-bottom: 1px solid var(--rule); }
pre, code { font: 13px/1.45 ui-monospace, monospace; }
pre { background: var(--wash); padding: .6rem .8rem; border-radius: 6px; white-space: pre-wrap; }
dl { display: grid; grid-template-columns: 7rem 1fr; gap: .2rem 1rem; }
dt, th, .quiet { color: var(--quiet); } dd { margin: 0; white-space: pre-line; }
table { border-collapse: collapse; width: 100%; font-size: 13px; }
th, td { text-align: left; vertical-align: top; padding: .2rem 1rem .2rem 0; border-bottom: 1px solid var(--rule); }
td { white-space: pre-line; } th, td:not(:last-child) { overflow-wrap: normal; } td:first-child { white-space: nowrap; }
details { margin: .4rem 0; overflow-x: auto; } summary { cursor: pointer; }
.green, ins { color: var(--good); } .yellow, .warning, .overridden { color: var(--warn); }
.red, .blocker, del { color: var(--bad); } ins, del { text-decoration: none; }
.finding p { margin: .2rem 0; white-space: pre-line; }
.legend { display: flex; flex-wrap: wrap; gap: .2rem 1.1rem; list-style: none; padding: 0; font-size: 13px; }
.legend li { display: flex; align-items: center; gap: .35rem; }
.chart { display: grid; grid-template-columns: 11rem minmax(44rem, 1fr); overflow-x: auto; font-size: 13px; }
.chart svg { width: 100%; } .patterns { position: absolute; }
.names { padding: 22px .6rem 0 0; line-height: 22px; }
.name { height: 22px; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
svg line { stroke: var(--rule); } svg text { fill: var(--quiet); font-size: 11px; }
rect.fold { fill: var(--wash); } text.fold { text-anchor: middle; font-style: italic; }
.prepare { fill: #a9b1ba; } .service { fill: #ddcc77; } .etcd { fill: #aa4499; } .components { fill: #5848b8; }
.objects { fill: #999933; } .launch { fill: #88ccee; } .drain { fill: #ee9944; } .kubelet { fill: #117733; }
.retire { fill: #6b5b4d; } .check { fill: #44aa99; } .failed { fill: #f01e1e; }
.back { fill: url(#hatching); pointer-events: none; }
</style>`;
