/** An error response of an AWS service. The SDK turns `code` into the error's name. */
export class ServiceError extends Error {
  constructor(
    readonly code: string,
    message: string,
    readonly status = 400,
  ) {
    super(message);
  }

  static from(thrown: unknown) {
    return thrown instanceof ServiceError ? thrown : new ServiceError('InternalFailure', String(thrown), 500);
  }
}
