const START_OF_PATH = String.raw`(?<=(?:^|[\s=(<>:,|;&]|:-|unix://)["']?)`;
const ON_THE_NODE = new RegExp(`${START_OF_PATH}/(bin|etc|opt|proc|root|run|sbin|sys|usr|var)(?![\\w.-])`, 'gm');
const ABSOLUTE = new RegExp(`${START_OF_PATH}/[\\w.$][\\w./$-]*`, 'gm');
/** /stable and /v1 are parts of a repository's URL. /etcd.db and /data are inside the container that unpacks a snapshot. */
const HARMLESS = /^\/(dev\/(null|zero|stdin)$|stable$|v1(\.(\$newest)?)?$|etcd\.db$|data(\/|$))/;
/** Base64 may begin with a slash. */
const ENCODED_PARAMETER = /^(CONFIG|PATCH|PATCH_FILES|MANIFEST|CALLER_KEY|SEALED_URL|SHA256)=.*$/gm;

/** A script with its absolute paths moved under `root`. Throws if a path would still reach the real machine. */
export function movePaths(script: string, root: string) {
  const moved = script.replace(ON_THE_NODE, `${root}$&`);
  const outside = (moved.replace(ENCODED_PARAMETER, '').match(ABSOLUTE) ?? []).filter(
    (path) => !path.startsWith(`${root}/`) && !HARMLESS.test(path),
  );
  if (outside.length > 0) throw new Error(`The script names ${outside.join(', ')}, outside the temporary root.`);
  return moved;
}
