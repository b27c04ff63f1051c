/** The S3 bucket of etcd snapshots. Nodes have no IAM permissions on the bucket, so they use presigned URLs. */
import { GetObjectCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { getSignedUrl } from '@aws-sdk/s3-request-presigner';
import { CLIENT_CONFIG, environment } from './client.ts';

export const CHECKSUM_HEADER = 'x-amz-checksum-sha256';
const expiresIn = 1800;

export const s3 = new S3Client(CLIENT_CONFIG);

export const objectAt = (Key: string) => ({ Bucket: environment('SNAPSHOT_BUCKET'), Key });

/** SSM logs the URL. The checksum is signed, so whoever reads the log can upload only these same bytes. */
export const uploadUrl = (key: string, ChecksumSHA256: string) =>
  getSignedUrl(s3, new PutObjectCommand({ ...objectAt(key), ChecksumSHA256 }), {
    expiresIn,
    unhoistableHeaders: new Set([CHECKSUM_HEADER]),
  });

export const downloadUrl = (key: string) => getSignedUrl(s3, new GetObjectCommand(objectAt(key)), { expiresIn });
