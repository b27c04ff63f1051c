import * as z from 'zod';
import { ServiceError } from '../service-error.ts';

/** The actions of a service that speaks AWS's JSON protocol, by name. */
export type JsonService = Record<string, (input: unknown) => object | Promise<object>>;

export const action =
  <Shape extends z.ZodRawShape>(shape: Shape, run: (input: z.infer<z.ZodObject<Shape>>) => object | Promise<object>) =>
  (input: unknown) => {
    const parsed = z.object(shape).safeParse(input);
    if (!parsed.success) throw new ServiceError('ValidationException', z.prettifyError(parsed.error));
    return run(parsed.data);
  };
