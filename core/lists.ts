/** For spreading into a list: the items if the condition holds, and none otherwise. */
export const onlyIf = <T>(condition: boolean, ...items: T[]) => (condition ? items : []);
