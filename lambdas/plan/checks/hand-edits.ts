import { asOverridden, type Finding, finding } from '../../../core/api/findings.ts';
import { entriesOf, entryOf } from '../../../core/kubeadm/components.ts';
import { describeSetting, type Setting, settingsOf } from '../../../core/kubeadm/edits.ts';
import { isKept } from '../../../core/kubeadm/keep-edits.ts';
import type { HandEdits } from '../facts/hand-edits.ts';
import type { ManifestFacts } from '../facts/rendered-manifests.ts';

const asList = (settings: Setting[]) => settings.map((each) => `\n- ${describeSetting(each)}`).join('');

function* differences(subject: string, what: string, { edits, pending, choice }: HandEdits) {
  if (pending.length > 0) {
    const found = finding(
      'configuration-pending',
      subject,
      `${what} lacks what kubeadm generates, and the upgrade would add it:${asList(pending)}`,
      `If a setting was removed on purpose, remove it from kubeadm's configuration, or with a patch. Otherwise add --drop ${subject}, or override this.`,
    );
    yield choice === 'drop' ? asOverridden(found) : found;
  }
  if (edits.length === 0 || choice === 'keep') return;
  const found = finding(
    'hand-edit',
    subject,
    `${what} has what kubeadm would not generate, and the upgrade would lose it:${asList(edits)}`,
    `Add --keep ${subject} to make the edit part of kubeadm's configuration, or --drop ${subject} to lose it. If the edit came from patches, name their folder as "patchesDirectory".`,
  );
  yield choice === 'drop' ? asOverridden(found) : found;
}

const unchecked = (subject: string, why: string) =>
  finding(
    'hand-edits-unchecked',
    subject,
    `replank could not check ${subject} for hand edits, and any would be lost: ${why}`,
    'Fix that, or compare the files yourself and override this.',
  );

/** The upgrade loses nothing that was put in a manifest or a kubelet's configuration by hand, unless the request says so. */
export function* checkHandEdits({ controlPlane, kubelets }: ManifestFacts): Iterable<Finding> {
  for (const { name, edited, next, live, whyNotCompared } of controlPlane) {
    if (whyNotCompared) yield unchecked(name, whyNotCompared);
    for (const [component, ofComponent] of entriesOf(edited)) {
      const subject = `${name}/${component}`;
      const { edits, choice } = ofComponent;
      yield* differences(subject, `The manifest of ${component} on ${name}`, ofComponent);
      const rendered = settingsOf(next[component] ?? entryOf(live, component));
      const unkept = choice === 'keep' ? edits.filter((edit) => !isKept(edit, rendered)) : [];
      if (unkept.length > 0) {
        const remedy =
          "Make a flag the same on every control-plane node, set an image through the request's configuration, or write a patch of your own.";
        yield finding('edit-cannot-be-kept', subject, `kubeadm cannot be made to keep:${asList(unkept)}`, remedy);
      }
    }
  }
  for (const { name, edited } of kubelets) {
    if (edited) yield* differences(`${name}/kubelet`, `/var/lib/kubelet/config.yaml on ${name}`, edited);
    else
      yield unchecked(
        `${name}/kubelet`,
        'the node has no /var/lib/kubelet/config.yaml, or its kubeadm could not generate one.',
      );
  }
}
