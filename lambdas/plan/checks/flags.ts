import { type Finding, finding } from '../../../core/api/findings.ts';
import { itemsOf } from '../../../core/kubeadm/flags.ts';
import { maskValue } from '../../../core/policy/masking.ts';
import type { ProbeFacts } from '../facts/flag-probes.ts';

const PLUGIN_FLAGS = ['enable-admission-plugins', 'disable-admission-plugins', 'admission-control'];

/** The target's own programs accept every flag, feature gate and admission plugin that they will be started with. */
export function* checkFlags({ probes }: ProbeFacts): Iterable<Finding> {
  for (const { node, component, program, flags, ...answer } of probes) {
    const { rejected = [], admissionPlugins = [], unavailable, wantsCredentials, failure } = answer;
    const subject = `${node}/${component}`;
    if (failure)
      yield finding(
        'probe-hung',
        subject,
        `The flags of ${program} could not be checked. ${failure}`,
        "Look at the node's load and its container runtime, and plan again.",
      );
    if (wantsCredentials)
      yield finding(
        'image-needs-credentials',
        program,
        `The registry of ${program} wants credentials, which only a kubelet can give, so the image's flags were not checked: ${unavailable}`,
        'None, if the kubelets have the credentials: the run pulls the image through them before any change.',
      );
    else if (unavailable)
      yield finding(
        'image-unavailable',
        program,
        `The image ${program} could not be pulled: ${unavailable}`,
        'Check its tag, and that the nodes can pull from its registry.',
      );
    for (const { flag, error, source } of rejected) {
      const [name, value] = flag;
      const shown = maskValue(name, value);
      const maskedError = shown === value ? error : error.replaceAll(value, shown);
      yield finding(
        'flag-rejected',
        subject,
        `${program} rejects --${name}=${shown}: ${maskedError}`,
        `Correct or remove the flag in ${source}.`,
      );
    }
    const plugins = admissionPlugins.length > 0 ? PLUGIN_FLAGS.flatMap((flag) => itemsOf(flags, flag)) : [];
    for (const plugin of plugins.filter((each) => !admissionPlugins.includes(each))) {
      yield finding(
        'admission-plugin-unknown',
        subject,
        `${program} has no admission plugin ${plugin}.`,
        "Remove it from the API server's extra arguments.",
      );
    }
  }
}
