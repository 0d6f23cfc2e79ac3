<?xml version="1.0" encoding="UTF-8"?>
<!-- The jars that connect-client.sh provides. Nothing is built from this file. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>holdfast</groupId>
  <artifactId>test-connect-client</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.sourcelab</groupId>
      <artifactId>kafka-connect-client</artifactId>
      <version>4.0.5</version>
    </dependency>
  </dependencies>
</project>
