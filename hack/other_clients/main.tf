# Typed resources, and manifests, whose types the provider takes from /openapi/v2.

terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes" }
  }
}

variable "replicas" { default = 1 }

# A custom object can be planned only once its definition is in the cluster.
variable "with_custom_object" { default = false }

resource "kubernetes_namespace_v1" "shop" {
  metadata { name = "tofu" }
}

locals {
  namespace = kubernetes_namespace_v1.shop.metadata[0].name
}

resource "kubernetes_secret_v1" "password" {
  metadata {
    name      = "password"
    namespace = local.namespace
  }
  data = { word = "open sesame" }
}

resource "kubernetes_service_v1" "web" {
  metadata {
    name      = "web"
    namespace = local.namespace
  }
  spec {
    selector = { app = "typed" }
    port { port = 80 }
  }
}

resource "kubernetes_deployment_v1" "typed" {
  metadata {
    name      = "typed"
    namespace = local.namespace
  }
  spec {
    replicas = var.replicas
    selector { match_labels = { app = "typed" } }
    template {
      metadata { labels = { app = "typed" } }
      spec {
        container {
          name  = "main"
          image = "nginx"
        }
      }
    }
  }
}

resource "kubernetes_manifest" "settings" {
  manifest = {
    apiVersion = "v1"
    kind       = "ConfigMap"
    metadata   = { name = "settings", namespace = local.namespace }
    data       = { replicas = tostring(var.replicas) }
  }
}

resource "kubernetes_manifest" "deployment" {
  manifest = {
    apiVersion = "apps/v1"
    kind       = "Deployment"
    metadata   = { name = "untyped", namespace = local.namespace }
    spec = {
      replicas = var.replicas
      selector = { matchLabels = { app = "untyped" } }
      strategy = { rollingUpdate = { maxSurge = 1, maxUnavailable = "50%" } }
      template = {
        metadata = { labels = { app = "untyped" } }
        spec = {
          containers = [{
            name           = "main"
            image          = "nginx"
            ports          = [{ name = "http", containerPort = 80, protocol = "TCP" }]
            readinessProbe = { httpGet = { port = "http" } }
            resources      = { requests = { cpu = "10m", memory = "8Mi" } }
          }]
        }
      }
    }
  }
  wait { rollout = true }
}

resource "kubernetes_manifest" "definition" {
  manifest = {
    apiVersion = "apiextensions.k8s.io/v1"
    kind       = "CustomResourceDefinition"
    metadata   = { name = "baskets.tofu.example.com" }
    spec = {
      group = "tofu.example.com"
      scope = "Namespaced"
      names = { plural = "baskets", kind = "Basket" }
      versions = [{
        name    = "v1"
        served  = true
        storage = true
        schema = { openAPIV3Schema = {
          type = "object"
          properties = { spec = {
            type = "object"
            properties = {
              apples = { type = "integer" }
              colour = { type = "string", default = "red" }
            }
          } }
        } }
      }]
    }
  }
}

resource "kubernetes_manifest" "basket" {
  count      = var.with_custom_object ? 1 : 0
  depends_on = [kubernetes_manifest.definition]
  manifest = {
    apiVersion = "tofu.example.com/v1"
    kind       = "Basket"
    metadata   = { name = "mine", namespace = local.namespace }
    spec       = { apples = var.replicas }
  }
}
