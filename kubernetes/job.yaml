# A bulk run on the cluster of cluster.yaml. Any other of the jobs can take its place.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: rstray-parse
spec:
  clusterSelector: {ray.io/cluster: rstray}
  entrypoint: python /opt/rstray/jobs/parse.py s3://BUCKET/in/texts -o s3://BUCKET/out/trees
